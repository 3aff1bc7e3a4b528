import numpy as np
import pytest
from PIL import Image

import engine
from engine.utils.data import DataLoader
from engine.vision.datasets import DatasetFolder, FakeData, ImageFolder, VisionDataset
from engine.vision.transforms import ToTensor

IN_ORDER = ["ant/x.png", "bee/10.jpg", "bee/2.PNG", "bee/a/1.png"]


@pytest.fixture
def root(tmp_path):
    for level, name in enumerate(IN_ORDER):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (3, 2), 51 * level).save(tmp_path / name, "png")
    for name in ("ant/notes.txt", "stray.png"):
        (tmp_path / name).write_text("Not a sample.")
    return tmp_path


def test_an_image_folder_labels_its_images_by_folder_in_sorted_order(root):
    dataset = ImageFolder(root)
    assert (dataset.classes, dataset.class_to_idx) == (["ant", "bee"], {"ant": 0, "bee": 1})
    assert dataset.imgs == [(str(root / name), int("bee" in name)) for name in IN_ORDER]
    assert (len(dataset), dataset.targets) == (4, [0, 1, 1, 1])
    assert dataset[1] == (Image.new("RGB", (3, 2), (51, 51, 51)), 1)


def test_an_image_folder_gives_batches(root):
    ((x, y),) = DataLoader(ImageFolder(str(root), ToTensor(), lambda label: label + 5), 4)
    assert (x.shape, y.tolist()) == ((4, 3, 2, 3), [5, 6, 6, 6])
    assert x[:, 0, 0, 0].tolist() == pytest.approx([0, 0.2, 0.4, 0.6])


def test_files_and_classes_can_be_chosen(root):
    class OnlyBees(ImageFolder):
        def find_classes(self, directory):
            return ["bee"], {"bee": 7}

    assert OnlyBees(root, is_valid_file=lambda path: path.endswith("PNG")).targets == [7]
    texts = DatasetFolder(root, str.upper, [".txt"], allow_empty=True)
    assert list(texts) == [(str(root / "ant/notes.txt").upper(), 0)]


def test_a_folder_without_classes_or_files_is_explained(root):
    with pytest.raises(FileNotFoundError, match="a folder for each class"):
        ImageFolder(root / "ant")
    with pytest.raises(FileNotFoundError, match=r"\['bee'\] have no file .* allow_empty"):
        DatasetFolder(root, str, (".txt",))
    with pytest.raises(ValueError, match="either extensions or is_valid_file"):
        DatasetFolder(root, str)


def test_a_dataset_of_ones_own_has_its_transforms_as_one_function():
    assert VisionDataset(transform=abs, target_transform=str).transforms(-1, 2) == (1, "2")
    with pytest.raises(ValueError, match="not both"):
        VisionDataset(transforms=divmod, transform=abs)


def test_fake_data_has_torchvisions_numbers_and_leaves_the_seed_alone():
    state = engine.get_rng_state()
    samples = [(np.array(x)[0, :2].tolist(), y) for x, y in FakeData(2, (3, 4, 4))]
    # From torchvision 0.29.
    assert samples == [([[225, 168, 100], [219, 80, 8]], 2), ([[123, 79, 223], [65, 217, 238]], 1)]
    assert engine.equal(engine.get_rng_state(), state)
