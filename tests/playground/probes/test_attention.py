"""The tokens along the edges of attention maps."""

from dataclasses import replace

from playground.layers.transformer import Transformer
from playground.model import blocks
from playground.model.editing.replacement import replace_layers
from playground.probes.attention import AttentionProbe, attention_layers
from playground.project import examples
from playground.training.trainer import Trainer
from tests.playground.documents import id_of
from tests.playground.probing import probe_result


def tokens_of(document, sample=3):
    """The queries and keys of each module in the last layer with attention, and the sample."""
    trainer = Trainer(document)
    maps = probe_result(trainer, AttentionProbe(attention_layers(trainer.plan)[-1], sample))
    fields = {
        k: tuple(map(str, x.flatten().tolist())) for k, x in trainer.data.test([sample]).items()
    }
    return {name: (x.queries, x.keys) for name, x in maps.items()}, fields


def test_a_decoder_asks_with_its_shifted_target_and_reads_the_source():
    found, sample = tokens_of(examples.load("seq2seq-sort"))
    shifted = ("start", *sample["y"][:-1])
    assert found == {"self_attn": (shifted, shifted), "multihead_attn": (shifted, sample["x"])}


def test_a_whole_transformer_labels_each_half_with_its_own_input():
    document = examples.load("seq2seq-sort")
    graph = replace_layers(document.graph, {id_of(document, "decoder"): Transformer(num_layers=1)})
    found, sample = tokens_of(replace(document, graph=graph))
    source, target = ("start", *sample["y"][:-1]), sample["x"]  # The ports keep their order.
    assert found == {
        "encoder.layers.0.self_attn": (source, source),
        "decoder.layers.0.self_attn": (target, target),
        "decoder.layers.0.multihead_attn": (target, source),
    }


def test_tokens_are_found_from_inside_a_block():
    document = examples.load("transformer-reverse")
    grouped = blocks.group(document, None, {id_of(document, "encoder1")}, "Body")
    found, sample = tokens_of(grouped)
    assert found == {"self_attn": (sample["x"], sample["x"])}


def test_patches_have_no_tokens_but_the_class_token_is_named():
    found, _ = tokens_of(examples.load("vit-fashion"))
    assert found["self_attn"] == (("class", *[""] * 16),) * 2
