TESTS += tests/api/cxx/cxx.sh
EXTRA_DIST += tests/api/cxx/cxx.sh tests/api/cxx/program.cpp
