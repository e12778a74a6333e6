"""Installs packages from conda-forge: `python conda.py PREFIX SPEC...`."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix, *specs):
    records = await solve(["conda-forge"], list(specs), virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
