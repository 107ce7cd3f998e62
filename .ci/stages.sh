# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of scripts/setup.sh
# The stages of .ci/run. Each runs in a shell of its own, at the top of the source, under `set -e`.

# Asked for by name, so that a missing package fails the run and does not shrink it.
everything=(--enable-werror
    --with-{openmp,remote,mpi,tbb,libuv,libdw,zlib,jansson,fftw,libjxl,criterion,scdoc})

# each_file PATTERN... -- COMMAND...: runs the command on the tracked files that match.
each_file() {
    local -a patterns=()
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    git ls-files -z -- "${patterns[@]}" | xargs -0 "${@:2}"
}

stage_format() {
    each_file '*.[ch]' '*.[ch]pp' -- clang-format --dry-run --Werror
}

stage_shell() {
    { git ls-files -z '*.sh' '*.bash' && git grep -zlE '^#!.*/(env )?(ba)?sh$' -- ':!*.md'; } |
        sort -zu | xargs -0 shellcheck --external-sources
}

stage_python() {
    each_file '*.py' -- /usr/bin/python3 -m flake8
    MYPYPATH=tests/bench each_file {tests/bench,conf,examples,scripts}/'*.py' -- \
        /usr/bin/python3 -m mypy --cache-dir=build-ci/mypy --explicit-package-bases
}

stage_lua() {
    each_file '*.lua' -- luacheck --no-color --quiet
}

stage_tidy() {
    build_dir=$source_dir/build-ci/tidy
    configure_tree "${everything[@]}" CC=clang CXX=clang++
    run_make -s compile_flags.txt
    local -a tidy=(-n1 -P"$jobs" clang-tidy --quiet -p "$build_dir")
    each_file '*.c' -- "${tidy[@]}" --extra-arg=-std=gnu11 2>&1 | sed '/ generated\.$/d'
    each_file '*.cpp' -- "${tidy[@]}" --extra-arg=-std=c++17 2>&1 | sed '/ generated\.$/d'
}

stage_test() {
    BUILD_DIR=build-ci/gcc scripts/test "${everything[@]}" CC=gcc CXX=g++
    build_dir=$source_dir/build-ci/gcc
    # A suite whose tests the linker has dropped would pass.
    if grep -ra --include='*.log' 'Synthesis: Tested: 0 ' "$build_dir/tests"; then return 1; fi
    # The benchmarks are not run here, but they must go on compiling.
    run_make -s bench-ours
}

stage_demo() {
    BUILD_DIR=build-ci/gcc scripts/demo
}

# sanitized_tree NAME SANITIZERS CONFIGURE_ARGUMENT...
# The vptr and function checks need a runtime that a C program which loads a C++ plugin lacks.
sanitized_tree() {
    build_dir=$source_dir/build-ci/$1
    local cflags="-O1 -g -fno-omit-frame-pointer -fsanitize=$2 -fno-sanitize-recover=all"
    local ldflags="-fsanitize=$2"
    if [[ $2 = address* ]]; then
        mkdir -p "$build_dir"
        clang -O1 -fPIC -c "$source_dir/tests/support/asan_fork.c" -o "$build_dir/asan_fork.o"
        ldflags+=" -Wl,$build_dir/asan_fork.o"
    fi
    [[ -f $build_dir/Makefile ]] || configure_tree "${everything[@]}" \
        CC=clang CXX=clang++ CFLAGS="$cflags" CXXFLAGS="$cflags -fno-sanitize=vptr,function" \
        LDFLAGS="$ldflags" "${@:3}"
    build_tree
}

# On recent kernels, random addresses collide with the memory that clang 14's sanitizers reserve.
# Its leak check also crashes on what it learns from __tls_get_addr in glibc 2.36, and it
# trips over its own signal stack in a thread that was cancelled.
sanitized_make() {
    local -a fixed=(setarch -R)
    "${fixed[@]}" true 2>/dev/null || fixed=()
    ASAN_OPTIONS=intercept_tls_get_addr=0:use_sigaltstack=0 UBSAN_OPTIONS=print_stacktrace=1 \
        LSAN_OPTIONS=suppressions=$source_dir/.ci/leaks.supp:print_suppressions=0 \
        TSAN_OPTIONS='die_after_fork=0 halt_on_error=1' \
        "${fixed[@]}" make --no-print-directory -s -C "$build_dir" -j"$jobs" VERBOSE=1 "$@"
}

# A report need not fail its test: it may come from a child, or after Criterion has its verdict.
# Fatal signals are left to the tests, many of which crash on purpose.
expect_no_reports() {
    local report='LeakSanitizer|ThreadSanitizer|: runtime error: |ERROR: AddressSanitizer: '
    report+='(?!SEGV|BUS|FPE|ILL|ABRT|stack-overflow)'
    ! grep -raP -A25 --include='*.log' "$report" "$build_dir/tests"
}

stage_asan() {
    sanitized_tree asan address,undefined
    sanitized_make -k check
    expect_no_reports
}

stage_fuzz() {
    build_dir=$source_dir/build-ci/gcc # `make fuzz` compiles what it needs, with clang
    [[ -f $build_dir/Makefile ]] || configure_tree "${everything[@]}" CC=gcc CXX=g++
    sanitized_make fuzz FUZZ_SECONDS=5 FUZZ_SEED=1
}

# ThreadSanitizer cannot see how OpenMP, oneTBB and MPI synchronise, and Criterion does not start.
# Before clang 19, it does not hold its allocator's locks across a fork, so a child may hang.
stage_tsan() {
    sanitized_tree tsan thread --without-{openmp,tbb,mpi,criterion} CC=clang-19 CXX=clang++-19
    sanitized_make check-threads
    expect_no_reports
}

# Unpacks a new tarball into $scratch/source. This clone may lie where other users cannot go.
unpack_tarball() {
    build_dir=$source_dir/build-ci/dist
    configure_tree
    run_make -s dist
    scratch=$(mktemp -d /tmp/plait-ci.XXXXXX)
    trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
    mkdir "$scratch/source"
    tar -xf "$build_dir"/plait-*.tar.gz -C "$scratch/source" --strip-components=1
}

# Only what serves the repository may be left out.
check_tarball_is_whole() {
    local file missing=0
    while IFS= read -r -d '' file; do
        [[ -e $scratch/source/$file ]] || { echo "not in the tarball: $file" && missing=1; }
    done < <(git ls-files -z -- ':!.ci' ':!*.gitignore' ':!*.gitattributes')
    return "$missing"
}

stage_distcheck() {
    unpack_tarball
    build_dir=$scratch
    provide_redis_server
    provide_sshd
    local -a as_user=(env HOME="$scratch")
    if [[ $(id -u) = 0 ]]; then
        chown -R nobody: "$scratch"
        as_user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups
            env -i PATH="/usr/local/bin:/usr/bin:/bin:$scratch/tools" HOME="$scratch")
    fi
    cd "$scratch/source" || exit
    "${as_user[@]}" ./configure --quiet
    "${as_user[@]}" make -s -j"$jobs" distcheck VERBOSE=1 \
        DISTCHECK_CONFIGURE_FLAGS="--quiet ${everything[*]} CFLAGS='-O0 -g' CXXFLAGS=-O0"
}

stage_minimal() {
    unpack_tarball
    check_tarball_is_whole
    tests/packaging/minimal "$scratch/source" "$scratch"
}
