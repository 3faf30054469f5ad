"""Running a batch on a Dask cluster."""

import logging
from collections.abc import Generator, Iterable

from fundus_core.analysis.job import AnalyzeFile, Input
from fundus_core.analysis.records import Record
from fundus_core.errors import RunFailed, UserError
from fundus_core.parallel import map_ahead

CONNECT_SECONDS = 10


def map_on_cluster(
    job: AnalyzeFile, photographs: Iterable[Input], scheduler: str
) -> Generator[tuple[Record, bool], None, None]:
    """Dask gives a lost worker's photographs to the others, and doing one twice is harmless."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UserError('--scheduler needs Dask. In the project\'s folder, run: pip install ".[dask]"') from None

    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        threads = max(sum(client.nthreads().values()), 1)
        try:
            yield from map_ahead(job, photographs, 4 * threads, client.get_executor(pure=False))
        except KilledWorker as error:
            raise RunFailed(
                "One photograph killed several workers. Give them more memory and run this again."
            ) from error
