"""Generates a TypeScript client from /openapi.json, compiles `client.ts` with it, and runs that.

python -m benchmarks.service.typescript    (needs Node.js 20 or later, and npm)
"""

import os
import shutil
import subprocess
from pathlib import Path

from app.access import new_key
from benchmarks.service.cluster import Cluster

_STEPS = (
    "npm install --silent openapi-typescript@7 openapi-fetch@0 typescript@5 @types/node@20",
    # Without the flag, a request's fields that have defaults would be typed as required.
    "node_modules/.bin/openapi-typescript openapi.json --default-non-nullable=false -o schema.ts",
    "node_modules/.bin/tsc --strict --module nodenext --target es2022 client.ts",
    "node client.js",
)

if __name__ == "__main__":
    key = new_key()
    with Cluster(workers=1, job_workers=1, api_keys=key) as cluster:
        _, client = cluster.serve()
        (cluster.folder / "openapi.json").write_bytes(client.get("/openapi.json").content)
        (cluster.folder / "package.json").write_text('{"type": "module"}')
        shutil.copy(Path(__file__).with_name("client.ts"), cluster.folder)
        env = os.environ | {"CREDENCE_URL": str(client.base_url), "CREDENCE_KEY": key}
        for step in _STEPS:
            subprocess.run(step.split(), cwd=cluster.folder, env=env, check=True)
