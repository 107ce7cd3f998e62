// oneTBB. Its forms are its partitioners: auto, static, affinity, and blocks for the simple one.
// That of a batched stream is the size of a batch.
#include "runtime.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

namespace
{
using range = tbb::blocked_range<size_t>;
enum class partitioner { automatic, fixed, affinity, blocks } chosen;
size_t batch_size;

inline int both(int (*fn)(void *), void *left, void *right)
{
    tbb::parallel_invoke([=] { fn(left); }, [=] { fn(right); });
    return 0;
}

void from_root(int (*fn)(void *), void *context)
{
    fn(context);
}

// Each caller of this has an affinity partitioner of its own, as each loop of a program would.
template <typename Loop> void with_partitioner(size_t count, Loop loop)
{
    if (chosen == partitioner::automatic) {
        loop(range(0, count), tbb::auto_partitioner());
    } else if (chosen == partitioner::fixed) {
        loop(range(0, count), tbb::static_partitioner());
    } else if (chosen == partitioner::blocks) {
        loop(range(0, count, runtime_part(count, RUNTIME_BLOCKS)), tbb::simple_partitioner());
    } else {
        static thread_local tbb::affinity_partitioner affinity;
        loop(range(0, count), affinity);
    }
}

// It is split, and so has new sums, only when a range is stolen.
class adder
{
    const reduction *job;
    std::vector<uint64_t> own;
    uint64_t *sums;

  public:
    explicit adder(const reduction *whole) : job(whole), sums(whole->sums)
    {
        std::fill_n(sums, job->size, 0);
    }
    adder(adder &other, tbb::split) : job(other.job), own(job->size), sums(own.data())
    {
    }
    void operator()(const range &part) const
    {
        job->add(job->samples + part.begin(), part.size(), sums, job->size);
    }
    void join(const adder &other) const
    {
        add_sums(sums, sums, other.sums, job->size);
    }
};

template <typename Token, typename Read, typename Work, typename Write>
void pipeline(size_t tokens, Read read, Work work, Write write)
{
    tbb::parallel_pipeline(
        tokens, tbb::make_filter<void, Token>(tbb::filter_mode::serial_in_order, read) &
                    tbb::make_filter<Token, Token>(tbb::filter_mode::parallel, work) &
                    tbb::make_filter<Token, void>(tbb::filter_mode::serial_in_order, write));
}
} // namespace

#include "recursion.h"

double runtime_run(const char *form, double (*body)())
{
    const std::string name = form;
    chosen = name == "static"     ? partitioner::fixed
             : name == "affinity" ? partitioner::affinity
             : name == "blocks"   ? partitioner::blocks
                                  : partitioner::automatic;
    batch_size = strtoul(form, nullptr, 10);
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, RUNTIME_WORKERS);
    return tbb::task_arena(RUNTIME_WORKERS).execute(body);
}

void runtime_loop(size_t count, range_fn *fn, const void *context)
{
    with_partitioner(count, [=](const range &all, auto &&how) {
        tbb::parallel_for(
            all, [=](const range &part) { fn(context, part.begin(), part.end()); }, how);
    });
}

void runtime_outer_loop(size_t count, range_fn *fn, const void *context)
{
    tbb::parallel_for(size_t{0}, count, [=](size_t i) { fn(context, i, i + 1); });
}

void runtime_reduce(const reduction *job)
{
    adder body(job);
    with_partitioner(job->count,
                     [&](const range &all, auto &&how) { tbb::parallel_reduce(all, body, how); });
}

uint64_t runtime_submit(uint64_t first, size_t count)
{
    std::vector<uint64_t> results(count);
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([result = &results[i], value = first + i] { *result = small_call(value); });
    group.wait();
    return std::accumulate(results.begin(), results.end(), uint64_t{0});
}

void runtime_tasks(size_t count, range_fn *fn, const void *context)
{
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([=] { fn(context, i, i + 1); });
    group.wait();
}

void runtime_stream(int batched, size_t window)
{
    const size_t tokens = window != 0 ? window : 4 * RUNTIME_WORKERS;
    if (!batched) {
        const auto read = [](tbb::flow_control &flow) {
            uint64_t value = 0;
            if (!stream_read(&value))
                flow.stop();
            return value;
        };
        pipeline<uint64_t>(tokens, read, small_call, stream_write);
        return;
    }
    using batch = std::vector<uint64_t>;
    std::vector<batch> ring(tokens);
    size_t next = 0;
    pipeline<batch *>(
        tokens,
        [&](tbb::flow_control &flow) {
            batch *values = &ring[next++ % tokens];
            values->clear();
            for (uint64_t value; values->size() < batch_size && stream_read(&value);)
                values->push_back(value);
            if (values->empty())
                flow.stop();
            return values;
        },
        [](batch *values) {
            std::transform(values->begin(), values->end(), values->begin(), small_call);
            return values;
        },
        [](batch *values) { std::for_each(values->begin(), values->end(), stream_write); });
}
