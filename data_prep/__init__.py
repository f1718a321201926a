"""CT files to HU and back; finding, pairing and splitting; download; phantoms and dose simulation."""
