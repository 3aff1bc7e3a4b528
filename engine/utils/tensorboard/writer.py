"""`SummaryWriter`: what a training script calls to log its progress."""

import os
import platform
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from engine.nn import Module
from engine.utils.tensorboard import events, graph, images, projector, summaries
from engine.utils.tensorboard.protobuf import integer, message, string
from engine.utils.tensorboard.summaries import to_array

_SESSION_START = 1


class SummaryWriter:
    """Write logs for `tensorboard --logdir runs`. Each call reaches its file before it returns.

    In every method, `tag` names a chart, and "Loss/train" puts it in the group "Loss".
    `global_step` is the position on its x axis. `walltime` is in seconds since 1970, and by default
    now. Values may be tensors on any device, arrays or numbers.

    Args:
        log_dir: A local folder. By default, `runs/DATE_HOST` followed by `comment`.
        comment: The end of the default folder's name.
        purge_step: TensorBoard hides what earlier runs logged in this folder from this step on.
        max_queue, flush_secs: Ignored, since nothing is queued.
        filename_suffix: The end of each event file's name.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        default = Path("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{platform.node()}{comment}")
        self.log_dir = os.fspath(log_dir or default)
        if "://" in self.log_dir:
            raise ValueError(f"SummaryWriter writes only to local folders, not {self.log_dir}.")
        self._folder, self._suffix = Path(self.log_dir).absolute(), filename_suffix
        self._files: dict[Path, events.EventFile] = {}
        self._projector = projector.Projector(self._folder)
        file = self._file()
        if purge_step is not None:
            file.append(message(events.SESSION_LOG, integer(1, _SESSION_START)), purge_step, None)

    def get_logdir(self) -> str:
        """Return the folder that the logs go to."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log a number as float32. `new_style` stores a tensor, float64 if `double_precision`."""
        value = summaries.scalar(to_array(scalar_value), new_style, double_precision)
        self._add(tag, value, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log several numbers in one chart. Each is a run in a subfolder, `MAIN_TAG_KEY`."""
        walltime = time.time() if walltime is None else walltime
        for key, number in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{key}"
            self._add(main_tag, summaries.scalar(to_array(number)), global_step, walltime, run)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log the distribution of some values.

        `bins` is as for `numpy.histogram`, or "tensorflow" for bins that widen away from zero.
        With `max_bins`, neighbours are merged until there are fewer than twice that many.
        """
        self._add(tag, summaries.histogram(to_array(values), bins, max_bins), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log an image, with values from 0 to 1, or to 255 if they are uint8.

        `dataformats` gives the order of its dimensions, such as "HWC" or "HW".
        """
        self._add(tag, summaries.image(to_array(img_tensor), dataformats), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of images as one picture, eight to a row. Values are as for `add_image`."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a Matplotlib figure, or a list of them, as a picture. With `close`, close it."""
        figures = figure if isinstance(figure, list) else [figure]
        batch = np.stack([images.render(each, close) for each in figures])
        self.add_image(tag, batch, global_step, walltime, "NHWC")

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log some text, which TensorBoard shows as Markdown."""
        self._add(f"{tag}/text_summary", summaries.text(text_string), global_step, walltime)

    def add_graph(
        self,
        model: Module,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Run a model once in evaluation mode, and log the ops that led to its outputs.

        A value that passed through NumPy, Python or `.data` appears as a constant. An in-place
        write, or a `Function`, shows only those of its sources that require grad.

        Args:
            model: The module. Its submodules become boxes around their ops.
            input_to_model: Its argument, or a tuple or list of its arguments.
            verbose: Whether to print the graph too.
            use_strict_trace: Ignored. The outputs may always be in lists and dicts.
        """
        if input_to_model is None:
            raise TypeError("add_graph needs an example input to run the model on.")
        is_several = isinstance(input_to_model, tuple | list)
        nodes = graph.trace(model, input_to_model if is_several else [input_to_model])
        if verbose:
            print(*nodes, sep="\n")
        self._file().append(message(events.GRAPH, graph.encode(nodes)), None, None)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: int | None = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Log vectors for the projector, which shows them as a cloud of points.

        Args:
            mat: The vectors (N, D).
            metadata: N labels. Tabs and line breaks are shown as escapes, and blanks in quotes.
            label_img: N images (N, C, H, W), with values as for `add_image`.
            global_step, tag: Together, the name of the embedding.
            metadata_header: The names of columns. Each item of `metadata` is then a row.
        """
        vectors = to_array(mat)
        for name, given in ("metadata", metadata), ("label_img", label_img):
            if given is not None and len(given) != len(vectors):
                raise ValueError(f"{name} has {len(given)} items for {len(vectors)} vectors.")
        labels = None if metadata is None else projector.label_lines(metadata, metadata_header)
        pictures = None if label_img is None else to_array(label_img)
        self._projector.add(tag, int(global_step or 0), vectors, labels, pictures)

    def flush(self) -> None:
        """Wait until the logs are on the disk. TensorBoard can read them even before that."""
        for file in self._files.values():
            file.sync()

    def close(self) -> None:
        """Flush and finish the event files. Logging anything more starts new ones."""
        self.flush()
        self._files.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add(
        self, tag: str, value: bytes, step: int | None, walltime: float | None, run: str = ""
    ) -> None:
        if not isinstance(tag, str):
            raise TypeError(f"A tag must be a string, not {tag!r}.")
        summary = message(events.SUMMARY, message(1, string(1, tag), value))
        self._file(run).append(summary, step, walltime)

    def _file(self, run: str = "") -> events.EventFile:
        folder = self._folder.joinpath(*map(events.folder_name, run.split("/")))
        if folder not in self._files:
            self._files[folder] = events.EventFile(folder, self._suffix)
        return self._files[folder]
