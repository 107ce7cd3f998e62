EXTRA_DIST += scripts/bench scripts/compare-wc scripts/demo scripts/packages.txt \
	scripts/relative-path scripts/setup.sh scripts/test
