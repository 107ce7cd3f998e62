# shellcheck shell=bash
# Sourced by the scripts here: installs packages, and builds.
#   BUILD_DIR   where to build; the default is ./build, or the source tree if that is configured
#   JOBS        how many jobs make runs; the default is one for each CPU

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ -f $source_dir/config.status ]]; then
    build_dir=${BUILD_DIR:-$source_dir}
else
    build_dir=${BUILD_DIR:-$source_dir/build}
fi
[[ $build_dir = /* ]] || build_dir=$PWD/$build_dir
jobs=${JOBS:-$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# is_present KIND NAME...: whether any of the names is there. See packages.txt.
is_present() {
    local kind=$1 name
    for name in "${@:2}"; do
        case $kind in
        command) PATH=$PATH:/usr/sbin:/sbin command -v "$name" ;;
        module) pkg-config --exists "$name" ;;
        header) cc -E -x c - <<<"#include <$name>" ;;
        python) /usr/bin/python3 -c \
            'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$name" ;;
        file) compgen -G "$name" ;;
        esac >/dev/null 2>&1 && return
    done
    return 1
}

# Prints the line of packages.txt for each missing package of the given sets.
missing_packages() {
    local -a line
    while read -ra line; do
        if [[ ${#line[@]} -gt 0 && " $* " = *" ${line[0]} "* ]] && ! is_present "${line[@]:2}"; then
            echo "${line[*]}"
        fi
    done <"$source_dir/scripts/packages.txt"
}

is_debian() {
    grep -Eqs '^ID(_LIKE)?=.*(debian|ubuntu)' "${OS_RELEASE:-/etc/os-release}"
}

install_with_apt() {
    local -a as_root=()
    if [[ $(id -u) != 0 ]]; then
        command -v sudo >/dev/null || die "as root, run: apt-get install $*"
        as_root=(sudo)
    fi
    echo "Installing with ${as_root[*]:+sudo }apt-get: $*"
    local -a apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o DPkg::Lock::Timeout=300)
    # One dead repository fails the update, though the others may have all that we need.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null ||
        die "could not install: $*"
}

# need_packages SET...: elsewhere than Debian, it goes on if only optional parts are missing.
need_packages() {
    local missing
    missing=$(missing_packages "$@")
    [[ -n $missing ]] || return 0
    if is_debian; then
        local -a names
        mapfile -t names < <(cut -d' ' -f2 <<<"$missing" | sort -u)
        install_with_apt "${names[@]}"
        return
    fi
    echo "Missing here (by their Debian names; install your system's equivalents):"
    while read -r _ package kind names; do
        printf '  %-20s for the %s %s\n' "$package" "$kind" "${names// / or }"
    done <<<"$missing"
    ! grep -q '^build \| libcriterion-dev ' <<<"$missing" || die "install these, and run me again"
    echo "Going on without the parts that need them."
}

# The package redis-server would start a system service, and again at each boot. Its program is
# only another name for one in redis-tools, so we make that name ourselves.
provide_redis_server() {
    local program
    if ! command -v redis-server >/dev/null && program=$(command -v redis-check-rdb); then
        mkdir -p "$build_dir/tools"
        ln -sf "$program" "$build_dir/tools/redis-server"
        PATH=$PATH:$build_dir/tools
    fi
}

# So would openssh-server, on every interface. Its files are only unpacked, for the tests of ssh.
provide_sshd() {
    local tools=$build_dir/tools
    PATH=$PATH:$tools
    ! is_present command sshd && is_debian || return 0
    mkdir -p "$tools/openssh"
    if ! (cd "$tools/openssh" && apt-get -qq download openssh-server && dpkg -x ./*.deb .) 2>/dev/null
    then
        echo "Could not fetch openssh-server, so the tests of ssh will be skipped."
        return
    fi
    # From OpenSSH 9.8 on, the server is several programs.
    cat >"$tools/sshd" <<'END'
#!/bin/sh
root=${0%/*}/openssh
for part in Session:session Auth:auth; do
    file=$root/usr/lib/openssh/sshd-${part#*:}
    [ ! -e "$file" ] || set -- -o "Sshd${part%:*}Path=$file" "$@"
done
exec "$root/usr/sbin/sshd" "$@"
END
    chmod +x "$tools/sshd"
}

# The package prometheus would start a service that listens on every interface, so promtool is
# only unpacked. Since Debian 13 it has a package of its own.
provide_promtool() {
    local package tools=$build_dir/tools
    mkdir -p "$tools"
    PATH=$PATH:$tools
    for package in promtool prometheus; do
        if ! command -v promtool >/dev/null && is_debian &&
            (cd "$tools" && apt-get -qq download "$package" 2>/dev/null); then
            dpkg-deb --fsys-tarfile "$tools/$package"_*.deb |
                tar -x -C "$tools" --strip-components=3 ./usr/bin/promtool
            rm "$tools/$package"_*.deb
        fi
    done
}

# quietly LOG COMMAND...: shows the output only if the command fails.
quietly() {
    "${@:2}" >"$1" 2>&1 || {
        cat "$1" >&2
        die "failed: ${*:2}"
    }
}

# configure_tree ARGUMENT...: with none, a configured tree keeps the arguments that it had, and is
# configured again only if packages have come or gone.
configure_tree() {
    mkdir -p "$build_dir"
    if [[ ! -x $source_dir/configure || ! -f $source_dir/Makefile.in ]]; then
        quietly "$build_dir/autoreconf.log" autoreconf -i "$source_dir"
    fi
    local missing stamp=$build_dir/missing-packages.log
    missing=$(missing_packages test)
    (
        cd -P "$build_dir" || exit
        if [[ $# -gt 0 || ! -f Makefile ]]; then
            echo "Configuring in $build_dir"
            quietly configure.log "$source_dir/configure" "$@"
        elif [[ ! -f $stamp || $(<"$stamp") != "$missing" ]]; then
            echo "Configuring again in $build_dir"
            quietly configure.log ./config.status --recheck
        fi
    ) || exit
    printf '%s\n' "$missing" >"$stamp"
}

run_make() {
    make --no-print-directory -C "$build_dir" -j"$jobs" "$@"
}

build_tree() {
    provide_redis_server
    provide_sshd
    echo "Building"
    quietly "$build_dir/make.log" run_make -k
}

# For --help: the comment at the top of the calling script.
answer_help() {
    if [[ ${1-} = -h || ${1-} = --help ]]; then
        sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
        exit
    fi
}
