"""This program fits a repository and asks a server of the run for a suggestion. `test_layout.py` starts it."""

import sys

import yaml
from serving import running

import repotune
from repotune.app.serving.front_ends import open_service

settings = repotune.Settings(**yaml.safe_load(sys.argv[2]))
fitted = repotune.fit(sys.argv[1], settings)
with running(open_service(str(fitted.folder), [], settings)) as client:
    reply = client.post("/infill", json={"input_prefix": "    if total is", "input_suffix": ""})
print(repotune.__file__, fitted.verdict, reply.status_code)
