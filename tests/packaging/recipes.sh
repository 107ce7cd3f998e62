# shellcheck shell=bash
# The recipes do what their page says, on threads and on processes.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=tests/packaging/recipes.bash
. "$TOP_SRCDIR/tests/packaging/recipes.bash"

for name in medians histogram sort nested primes; do
    build_recipe "$name"
    for backend in serial pthreads fork; do
        expect_output "$promised" env PLAIT_BACKEND="$backend" PLAIT_WORKERS=3 "./$name"
    done
done
expect_output "$promised" recipe_command '^PLAIT_BACKEND=exec '

has_records() {
    plait journal --json run.d 2>/dev/null | grep -qE '"recorded": ?[1-9]'
}
start env PLAIT_JOURNAL=run.d PLAIT_WORKERS=1 ./primes 100000
await has_records
kill -KILL "${started[0]}"
wait "${started[0]}" || true
started=()
resumed=$(PLAIT_JOURNAL=run.d ./primes 10)
[[ $resumed = "9592 primes, "[1-9]* ]] || fail "the second run said: $resumed"

build_recipe compress
echo one >'a b'
echo two >-c
expect_failure 1 'item 1 of "compress" failed: gzip failed on missing' ./compress 'a b' missing -c
expect_output $'one\ntwo' gzip -dc -- 'a b.gz' -c.gz
