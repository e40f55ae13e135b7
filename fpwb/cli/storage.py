"""The commands `fetch` and `cache`."""

from argparse import Namespace
from collections import Counter

import fpwb
from fpwb.common import clear_cache
from fpwb.common.cache import get_cache_directory, list_cache_entries
from fpwb.io import download_dataset
from fpwb.io.downloads import OFFICIAL_SITE


def run_fetch(options: Namespace) -> None:
    print(f"Fetching {options.name} from {(site := options.site or OFFICIAL_SITE)}", flush=True)
    directory = download_dataset(options.name, options.out, site)
    print(f"{fpwb.open_dataset(directory)}\nThe prints are in {directory}. Please do not redistribute them.")


def run_cache(options: Namespace) -> None:
    if options.clear:
        print(f"Deleted {clear_cache()} entries.")
    print(get_cache_directory() or "No features are cached on disk unless FPWB_CACHE names a directory.")
    for directory, entry_count in Counter(path.parent for path in list_cache_entries()).items():
        print(f"{directory} holds {entry_count} entries; `fpwb cache --clear` deletes them.")
