"""Read TensorBoard's files with Google's protobuf library, given the part of the schema in use."""

import struct

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

SCHEMA = {
    "Event": "double wall_time 1, int64 step 2, string file_version 3, Graph graph_def 4, "
    "Summary summary 5, SessionLog session_log 7",
    "SessionLog": "int32 status 1",
    "Summary": "Value* value 1",
    "Value": "string tag 1, float simple_value 2, Image image 4, Histogram histo 5, "
    "Tensor tensor 8, Metadata metadata 9",
    "Image": "int32 height 1, int32 width 2, int32 colorspace 3, bytes encoded_image_string 4",
    "Histogram": "double min 1, double max 2, double num 3, double sum 4, double sum_squares 5, "
    "double* bucket_limit 6, double* bucket 7",
    "Tensor": "int32 dtype 1, Shape tensor_shape 2, float* float_val 5, double* double_val 6, "
    "bytes* string_val 8",
    "Shape": "Dim* dim 2",
    "Dim": "int64 size 1",
    "Metadata": "PluginData plugin_data 1",
    "PluginData": "string plugin_name 1",
    "Graph": "Node* node 1",
    "Node": "string name 1, string op 2, string* input 3, AttrEntry* attr 5",
    "AttrEntry": "string key 1, Attr value 2",
    "Attr": "AttrList list 1",
    "AttrList": "Shape* shape 7",
    "ProjectorConfig": "Embedding* embeddings 2",
    "Embedding": "string tensor_name 1, string metadata_path 2, Sprite sprite 5, "
    "string tensor_path 6",
    "Sprite": "string image_path 1, uint32* single_image_dim 2",
}


def message_classes():
    file = descriptor_pb2.FileDescriptorProto(name="board.proto", syntax="proto3")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for kind, field_name, number in map(str.split, fields.split(", ")):
            field = message.field.add(name=field_name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            if (kind := kind.rstrip("*")) in SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


CLASSES = message_classes()


def masked_crc(data):
    """The checksum of a record, computed a bit at a time."""
    crc = 2**32 - 1
    for bit in (byte >> shift & 1 for byte in data for shift in range(8)):
        crc = crc // 2 ^ 0x82F63B78 * (crc % 2 != bit)
    bits = f"{2**32 - 1 - crc:032b}"
    return (int(bits[-15:] + bits[:-15], 2) + 0xA282EAD8) % 2**32


def read_events(folder):
    """The events in a folder's files, after the version with which each file must begin."""
    found = []
    for path in sorted(folder.glob("events.out.tfevents.*")):
        data, events = path.read_bytes(), []
        while data:
            size, size_crc = struct.unpack_from("<QI", data)
            record, record_crc = struct.unpack_from(f"<{size}sI", data, 12)
            assert (size_crc, record_crc) == (masked_crc(data[:8]), masked_crc(record))
            events.append(CLASSES["Event"].FromString(record))
            data = data[size + 16 :]
        assert events[0].file_version == "brain.Event:2"
        found += events[1:]
    return found


def read_values(folder):
    return [value for event in read_events(folder) for value in event.summary.value]


def read_embeddings(folder):
    text = (folder / "projector_config.pbtxt").read_text("utf-8")
    return text_format.Parse(text, CLASSES["ProjectorConfig"]()).embeddings
