# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of scripts/setup.sh
# The stages of .ci/run that try Plait on other systems. What they fetch stays in build-ci/systems.

systems=${SYSTEMS_DIR:-$source_dir/build-ci/systems}
local_backends=(serial pthreads fork flock dir)

# install_for NAME CONFIGURE_ARGUMENT...: builds the required parts with another toolchain, and
# installs them under $prefix. xxHash is only a header, so ours serves every system.
install_for() {
    build_dir=$source_dir/build-ci/$1
    prefix=$build_dir/prefix
    mkdir -p "$build_dir/include"
    ln -sf "$(pkg-config --variable=includedir libxxhash)"/xxh*.h "$build_dir/include"
    [[ -f $build_dir/Makefile ]] || configure_tree --enable-werror --prefix="$prefix" \
        --without-{openmp,remote,mpi,tbb,libuv,libdw,zlib,jansson,fftw,libjxl,criterion,scdoc} \
        CFLAGS='-O1 -g' CPPFLAGS="-isystem $build_dir/include" XXHASH_CFLAGS=' ' XXHASH_LIBS=' ' \
        "${@:2}"
    build_tree
    rm -rf "$prefix"
    quietly "$build_dir/install.log" run_make -j1 install
}

# check_install SKIPPED [WRAPPER...]: `plait check`, less those on fork, then real programs.
check_install() {
    ulimit -c 0
    local backend skipped
    local -a run=(env -u LD_LIBRARY_PATH "${@:2}")
    for backend in "${local_backends[@]}"; do
        skipped=
        [[ $backend != fork ]] || skipped=$1
        "${run[@]}" "$prefix/bin/plait" check ${skipped:+--skip "$skipped"} "$backend"
    done
    diff <(PLAIT_BACKEND=fork "${run[@]}" "$prefix/bin/plait-wc" "$source_dir/docs" |
        awk 'END { print $1, $3 }') \
        <(find "$source_dir/docs" -type f -exec cat {} + | wc -lc | awk '{ print $1, $2 }')
    local report
    report=$("${run[@]}" "$build_dir/examples/survive/survive") || true # some rows fail
    [[ $report = *'SIGSEGV in split_row'*'at solve_row'*'timed out after 1 s in count_steps'* ]] ||
        die "the traces are wrong: $report"
}

# check_dlopen STATUS COMPILER...: what a program that loads Plait late learns of an item's exit(3).
check_dlopen() {
    "${@:2}" -I"$prefix/include" -o "$build_dir/dlopened" tests/common/dlopened.c -pthread -ldl
    cd "$prefix" || exit
    diff <(PLAIT_BACKEND=fork ../dlopened lib/libplait.so) - <<<$'item\t'"$1"$'\thandler'
}

stage_musl() {
    # musl-gcc does not see the kernel's headers, which Alpine has in linux-headers.
    mkdir -p build-ci/musl/include
    ln -sf /usr/include/{linux,asm-generic,"$(cc -print-multiarch)"/asm} build-ci/musl/include
    install_for musl CC=musl-gcc
    check_install ''
    check_dlopen -1 musl-gcc
}

# The C library and the compiler of RHEL 8. Programs run on that library too, through its loader.
stage_glibc2.28() {
    local tools=$systems/glibc2.28 target=x86_64-conda-linux-gnu
    if [[ ! -x $tools/bin/$target-gcc ]]; then
        command -v micromamba >/dev/null || die "this stage needs micromamba, to fetch glibc 2.28"
        micromamba create -q -y -p "$tools" -c conda-forge sysroot_linux-64=2.28 gcc_impl_linux-64=8
    fi
    local root=$tools/$target/sysroot
    local -a flags=("-Wl,--dynamic-linker=$root/lib64/ld-linux-x86-64.so.2"
        "-Wl,--disable-new-dtags" "-Wl,-rpath,$root/lib64:$root/usr/lib64:$tools/lib")
    install_for glibc2.28 CC="$tools/bin/$target-gcc" LDFLAGS="${flags[*]}"
    check_install ''
    check_dlopen 3 "$tools/bin/$target-gcc" "${flags[@]}"
}

# in_debian13 COMMAND...: runs it as root in a Debian 13, which is made at first need.
in_debian13() {
    local root=$systems/debian13
    [[ $(id -u) = 0 ]] || die "only root can make and enter a Debian 13"
    if [[ ! -e $root/etc/debian_version || -d $root/debootstrap ]]; then
        need_packages debian13
        mkdir -p "$root"
        unshare --mount debootstrap --variant=minbase trixie "$root"
    fi
    # Not chroot, inside which the tests could make no user namespace.
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount --bind "$0" "$0" && cd "$0" && mkdir -p old
        for each in dev proc sys; do mount --rbind "/$each" "$each"; done
        cp /etc/hosts /etc/resolv.conf etc
        pivot_root . old && cd / && umount -l old
        exec env -i PATH=/usr/sbin:/usr/bin HOME=/root "$@"' "$root" "$@"
}

stage_debian13() {
    in_debian13 rm -rf /plait
    mkdir "$systems/debian13/plait"
    git ls-files -z | tar -c --null -T - | tar -x -C "$systems/debian13/plait"
    in_debian13 JOBS="$jobs" /plait/scripts/test "${everything[@]}"
}

# The emulator is Debian 13's, which is static: qemu 7.2 aborts on a thread in a forked child.
stage_aarch64() {
    need_packages aarch64
    local qemu=$systems/debian13/usr/bin/qemu-aarch64
    [[ -x $qemu ]] || in_debian13 apt-get install -qq -y --no-install-recommends qemu-user
    install_for aarch64 --host=aarch64-linux-gnu

    # `plait check` starts itself, so the kernel must hand ARM programs to the emulator. From
    # Linux 6.7 on, a user namespace can have a table of its own for that.
    local rule=":aarch64:M:18:\\xb7\\x00::$qemu:"
    # shellcheck disable=SC2016
    local emulate='mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
        printf %s "$0" >/proc/sys/fs/binfmt_misc/register && exec "$@"'
    # qemu does not release the robust mutexes of a process that dies.
    check_install holders/killed,holders/shared-killed QEMU_LD_PREFIX=/usr/aarch64-linux-gnu \
        unshare --map-root-user --mount sh -c "$emulate" "$rule"
}

# The packages are only unpacked, since installing them would start system services.
stage_slurm() {
    [[ $(id -u) = 0 ]] || die "only root can run a Slurm"
    local place=$systems/slurm package
    if [[ ! -d $place/packages ]]; then
        mkdir -p "$place"
        (cd "$place" && apt-get -qq download munge libmunge2 slurmctld slurmd slurm-client \
            slurm-wlm-basic-plugins liblua5.1-0)
        for package in "$place"/*.deb; do
            dpkg --extract "$package" "$place/unpacking"
        done
        mv "$place/unpacking" "$place/packages"
    fi
    build_dir=$place/build
    configure_tree --prefix="$place/prefix" --with-{remote,mpi} --disable-static \
        --without-{openmp,tbb,libuv,zlib,jansson,criterion,scdoc} CFLAGS=-O0
    provide_redis_server
    run_make -s install
    TOP_SRCDIR=$source_dir TOP_BUILDDIR=$build_dir \
        timeout -s KILL 300 tests/cli/slurm.sh "$place/packages" "$place/prefix"
}
