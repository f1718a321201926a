"""A run's CSV and TensorBoard logs."""

import csv
import io
import time
from pathlib import Path

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from ldct_core.atomic import write_text
from ldct_core.hu import Array


def write_logs(folder: Path, history: list[dict[str, float]], preview: Array) -> None:
    """The CSV is written whole, so a resumed run repeats no row. The last row and its preview go to TensorBoard."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(history[-1]))
    writer.writeheader()
    writer.writerows(history)
    write_text(folder / "log.csv", text.getvalue())

    png = io.BytesIO()
    Image.fromarray(preview).save(png, "png")
    picture = Summary.Image(height=preview.shape[0], width=preview.shape[1], encoded_image_string=png.getvalue())
    values = [Summary.Value(tag=name, simple_value=value) for name, value in history[-1].items() if name != "step"]
    values.append(Summary.Value(tag="input, output, difference", image=picture))
    event = Event(wall_time=time.time(), step=int(history[-1]["step"]), summary=Summary(value=values))
    with (folder / "events.out.tfevents.ldct").open("ab") as file:
        RecordWriter(file).write(event.SerializeToString())
