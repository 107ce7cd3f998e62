# shellcheck shell=bash
# `man NAME` shows the prototype of every function that the installed libraries export, and of every
# inline one, and the pages have no fault of markup.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v mandb >/dev/null || skip "man-db is not installed"
pages=$INSTALLED_DATADIR/man

nm -D --defined-only "$INSTALLED_LIBDIR"/libplait*.so |
    awk '$2 == "T" && $3 ~ /^plait_/ { sub("@.*", "", $3); print $3 }' >names
grep -qx plait_push names || fail "nm found no functions"
sed -n 's/^static inline .*\b\(plait_[a-z_]*[a-z]\)(.*/\1/p' "$INSTALLED_INCLUDEDIR"/plait/*.h >>names
grep -qx plait_map names || fail "no inline function was found"

# man follows each name to its header's page, which is formatted once.
while read -r name; do
    page=$(man -M "$pages" -w 3 "$name") || fail "$name has no man page"
    text=${page##*/}.txt
    if [[ ! -e $text ]]; then
        groff -man -ww -Tascii -P-cbu "$page" >"$text" 2>warnings
        [[ ! -s warnings ]] || fail "$(<warnings)"
    fi
    grep -qE "^ {7}[a-z].*[ *]$name\(" "$text" || fail "$page does not declare $name"
done <names
