"""`repotune serve` under eight clients that drop a tenth of their requests.

python benchmarks/server.py runs/smolagents-342a8ea0
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from random import Random

import httpx
import psutil
import replay

from repotune.core.corpus.document import Hole

CLIENTS, CURSORS_A_CLIENT = 8, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    soak(arguments.run, replay.held_out_lines(arguments.run), arguments.seconds)


def soak(run: Path, lines: list[Hole], seconds: float) -> None:
    with replay.started([*replay.serve(run), "--threshold", 0]) as (client, pid):
        # Each client moves about in a line of its own. Answers are known beforehand, from asking one at a time.
        # The requests differ in their limit, so that none is answered by typing through another.
        asked = [
            [
                replay.infill_body(Hole.at_cursor(line.text[: line.start + 3 * step], line.suffix, line.path))
                | {"n_predict": 40 + step}
                for step in range(CURSORS_A_CLIENT)
            ]
            for line in lines[:CLIENTS]
        ]
        expected = [[client.post("/infill", json=body).json()["content"] for body in own] for own in asked]
        deadline = time.monotonic() + seconds

        def act(number: int) -> Counter[str]:
            random, counts = Random(number), Counter()
            with httpx.Client(base_url=client.base_url, headers={"X-Client-Id": str(number)}, trust_env=False) as own:
                while time.monotonic() < deadline:
                    which, drops = random.randrange(CURSORS_A_CLIENT), random.random() < 0.1
                    patience = httpx.Timeout(60, read=random.uniform(0.001, 0.1) if drops else 60)
                    try:
                        response = own.post("/infill", json=asked[number][which], timeout=patience)
                    except httpx.ReadTimeout:
                        counts["dropped" if drops else "timed out"] += 1
                        continue
                    if response.status_code != 200:
                        counts[f"status {response.status_code}"] += 1
                    else:
                        counts["right" if response.json()["content"] == expected[number][which] else "wrong"] += 1
            return counts

        memory = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            futures = [pool.submit(act, number) for number in range(CLIENTS)]
            while wait(futures, seconds / 5).not_done:
                memory.append(round(psutil.Process(pid).memory_info().rss / 1e6))
    distinct = len({text for own in expected for text in own})
    print(
        f"{CLIENTS} clients for {seconds:.0f} s, {distinct} distinct answers:",
        dict(sum((f.result() for f in futures), Counter())),
    )
    print(f"  memory in MB, as time went on: {memory}")


if __name__ == "__main__":
    main()
