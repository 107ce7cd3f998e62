PACKAGING_TESTS = tests/packaging/cmake.sh tests/packaging/ctypes.sh tests/packaging/manual.sh \
	tests/packaging/completion.sh tests/packaging/moved.sh tests/packaging/setup.sh \
	tests/packaging/recipes.sh tests/packaging/recipes-hosts.sh tests/packaging/reference.sh
TESTS += $(PACKAGING_TESTS)
EXTRA_DIST += $(PACKAGING_TESTS) tests/packaging/CMakeLists.txt tests/packaging/minimal \
	tests/packaging/squares.c tests/packaging/squares.py
EXTRA_DIST += tests/packaging/static/CMakeLists.txt tests/packaging/static/program.c \
	tests/packaging/static/run
EXTRA_DIST += tests/packaging/lambda.cpp tests/packaging/recipes.bash
