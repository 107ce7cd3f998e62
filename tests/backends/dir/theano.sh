#!/bin/bash
# Runs the dir lock against Theano 1.0.5's. To opt in:
#   micromamba create -p /tmp/theano -c conda-forge theano=1.0.5 'numpy<1.24'
#   make check TESTS=tests/backends/dir/theano.sh THEANO_PYTHON=/tmp/theano/bin/python
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
[ -n "${THEANO_PYTHON:-}" ] || skip "THEANO_PYTHON names no Python that has Theano"

THEANO_FLAGS="base_compiledir=$scratch/theano,cxx=,blas.ldflags=" timeout 300 "$THEANO_PYTHON" -B \
    "$TOP_SRCDIR/tests/backends/dir/compilelock_peer.py" "$INSTALLED_BINDIR/plait" "$scratch"
