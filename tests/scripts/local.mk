TESTS += tests/scripts/check-layers.sh
EXTRA_DIST += tests/scripts/check-layers.sh scripts/check-layers.py
