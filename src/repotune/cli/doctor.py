"""`repotune doctor`."""

import json

from repotune.cli import options
from repotune.cli.printing import table


def doctor(as_json: options.Json = False, device: options.Device = None, config: options.Config = None) -> None:
    """Show the device, its fastest dtype, optional tools, and which bases fit in memory."""
    from repotune.app.doctor import examine
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    found = examine(read_settings(Settings, config, {"device": device}).device)
    if as_json:
        print(json.dumps(found, indent=1))
        return
    kernel = found["cpu_kernel"] or f"none, so the CPU is slow: {found['why_no_cpu_kernel']}"
    if found["cpu_kernel"] and not found["cpu_kernel_is_threaded"]:
        kernel += ", on one thread, since its compiler had no OpenMP"
    threads = "1 thread" if found["threads"] == 1 else f"{found['threads']} threads"
    facts = [
        ("versions", ", ".join(f"{name} {number}" for name, number in found["versions"].items())),
        ("device", f"{found['device']}, {threads}, {found['free_bytes'] / 1e9:.1f} GB of memory free"),
        (
            "dtype",
            f"{found['dtype']}, at {found['gigaflops']:,} GFLOP/s; by default fit trains in {found['trains_in']}",
        ),
        ("int8 kernel", kernel),
        *((name, path or "not installed (optional)") for name, path in found["extras"].items()),
        ("default base", found["default_base"]),
    ]
    columns = {"bytes": "GB", "bytes_with_checkpointing": "with checkpointing", "bytes_in_4bit": "and in 4 bits"}
    bases = [
        (name, needs["fits"], *(f"{needs[key] / 1e9:.1f}" for key in columns)) for name, needs in found["bases"].items()
    ]
    estimates = table([("training (estimated)", "fits", *columns.values()), *bases], text_columns=2)
    print(table(facts, text_columns=2), estimates, sep="\n\n")
