"""Install conda-forge packages into a folder: fetch_packages.py FOLDER SPEC..."""

import asyncio
import os
import sys

import rattler


async def fetch(folder: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
