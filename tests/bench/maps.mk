.PHONY: bench-peers
bench-peers:
