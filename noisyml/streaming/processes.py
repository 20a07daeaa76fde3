"""The processes that share one command under ``torchrun``, and their shares of Parquet files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from noisyml._base.messages import Option, refusal
from noisyml._base.pytorch import torch
from noisyml.cpe.devices import resolve_device, to_tensor
from noisyml.readers.formats.parquet import ParquetRows, RowGroup

LONGEST_WAIT = timedelta(hours=24)  # for another process, which may be encoding texts meanwhile


@dataclass(frozen=True)
class Team:
    """This process's place among ``size`` of them, and its device."""

    device: str = "auto"
    rank: int = 0
    size: int = 1

    @property
    def writes(self) -> bool:
        """Whether this is the one process that writes files and prints."""
        return self.rank == 0

    def gather(self, content: bytes) -> list[bytes]:
        """Every process's ``content``, by rank. They travel as tensors, so nothing is unpickled."""
        if self.size == 1:
            return [content]
        device = torch.device(self.device)
        lengths = torch.zeros(self.size, dtype=torch.int64, device=device)
        lengths[self.rank] = len(content)
        torch.distributed.all_reduce(lengths)
        parts = []
        for rank, length in enumerate(lengths.tolist()):
            own = np.frombuffer(content, np.uint8).copy() if rank == self.rank else np.empty(length, np.uint8)
            part = to_tensor(own, device)
            if length:
                torch.distributed.broadcast(part, src=rank)
            parts.append(part.cpu().numpy().tobytes())
        return parts

    def require_same(self, description: object) -> None:
        """Stop unless all processes describe their input alike."""
        if len(set(self.gather(repr(description).encode(errors="replace")))) > 1:
            raise ValueError("The processes do not see the same data. Give every machine the same files.")


@contextmanager
def join_team(device: str = "auto") -> Iterator[Team]:
    """Join the other processes, if ``torchrun`` started any. The block ends once all have finished it."""
    is_alone = int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ
    kind = None if is_alone and device in ("auto", "cpu") else resolve_device(device).type
    if is_alone:
        yield Team(device)
        return
    if ":" in device:
        raise refusal(
            "Under torchrun each process takes its own GPU. Use ",
            Option("device", "cuda"),
            f", not {device}.",
        )
    own = resolve_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if kind == "cuda" else "cpu")
    if kind == "cuda":
        torch.cuda.set_device(own)
    torch.distributed.init_process_group("nccl" if kind == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        team = Team(str(own), torch.distributed.get_rank(), torch.distributed.get_world_size())
        yield team
        team.gather(b"")
    except RuntimeError as error:
        if isinstance(error, torch.distributed.DistError) or re.search(
            "gloo|Connection (closed|reset)", str(error)
        ):
            raise ConnectionError("Another process of this job has stopped. Nothing was written.") from error
        raise
    torch.distributed.destroy_process_group()


class ParquetShares(ParquetRows):
    """Read a batch at a time, each process its own run of the row groups."""

    def __init__(self, path: Path, team: Team, split: str | None = None) -> None:
        super().__init__(path, split)
        self.team = team
        team.require_same([self.columns, self.n_bytes, [group.n_rows for group in self.groups]])

    def batches(self, columns: Sequence[str], *, every_share: bool = False) -> Iterator[tuple[int, pa.Table]]:
        """(number of the first row, table) for this process's rows."""
        groups = [group for group in self.groups if every_share or self._owner(group) == self.team.rank]
        return self.read(groups, columns)

    def gather(self, columns: Sequence[str], rows: NDArray[np.intp] | None = None) -> pa.Table:
        """These columns from all shares, on every process: all rows, or the sorted ``rows``."""
        sink, empty = pa.BufferOutputStream(), self._empty(columns)
        with pa.ipc.new_stream(sink, empty.schema) as stream:
            for first, table in self.batches(columns):
                if rows is not None:
                    start, stop = np.searchsorted(rows, [first, first + len(table)])
                    table = table.take(rows[start:stop] - first)
                stream.write_table(table)
        parts = self.team.gather(sink.getvalue().to_pybytes())
        return pa.concat_tables(pa.ipc.open_stream(part).read_all() for part in parts)

    def _owner(self, group: RowGroup) -> int:
        middle = group.first_row + group.n_rows // 2
        return min(middle * self.team.size // self.n_rows, self.team.size - 1)
