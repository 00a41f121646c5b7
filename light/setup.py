"""Builds repotune from the same source, but without the packages that only training and GPUs need.

It has the same name as the full package, so installing that one later takes its place.
"""

import re
import runpy
import tomllib
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parents[1]

stated = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
project = stated["project"]
left_out = stated["tool"]["repotune"]["not-for-serving"]
options = runpy.run_path(str(ROOT / "setup.py"))["build_options"](is_optional=False)
options["options"]["egg_info"] = {"egg_base": "."}

setup(
    name=project["name"],
    version=project["version"] + "+light",
    description=project["description"],
    license_expression=project["license"],
    python_requires=project["requires-python"],
    install_requires=[line for line in project["dependencies"] if re.split("[<>=;]", line)[0] not in left_out],
    extras_require={"languages": project["optional-dependencies"]["languages"]},
    entry_points={"console_scripts": [f"{name} = {target}" for name, target in project["scripts"].items()]},
    package_dir={"": "../src"},
    packages=find_packages("../src"),
    package_data=stated["tool"]["setuptools"]["package-data"],
    **options,
)
