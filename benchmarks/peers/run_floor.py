"""The floor: read, hash and write the same bytes, and do nothing else: SOURCE OUTPUT."""

import hashlib
import os
import sys

source, output = sys.argv[1:3]
os.makedirs(output, exist_ok=True)
with open(f"{output}/all", "wb") as out:
    for folder, _, names in os.walk(source):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                data = file.read()
            out.write(hashlib.sha256(data).digest() + data)
