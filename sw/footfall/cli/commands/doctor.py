"""`footfall doctor`."""

import json

from footfall.cli.options import Json


def command(as_json: Json = False) -> None:
    """Say which tools and extras are present, and how to get the others."""
    from footfall.api.environment import doctor

    findings = doctor()
    if as_json:
        print(json.dumps({"findings": [finding._asdict() for finding in findings]}))
        return
    for name, purpose, found, remedy in findings:
        print(f"{'ok' if found else 'missing':<8} {name:<32} {purpose:<36} {found or ''}".rstrip())
        if not found:
            print(f"{'':<8} {remedy}")
