// Times CUB's own SortPairs on the keys that graphmill's timings left: cub_sort FOLDER

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <vector>

#include <cub/device/device_radix_sort.cuh>

// As in src/gpu/tests/timings.rs.
constexpr int KEY_BITS = 48;
constexpr int REPEATS = 9;

void require(bool holds, const char* otherwise) {
    if (holds) return;
    std::fprintf(stderr, "cub_sort: %s\n", otherwise);
    std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

template <typename T>
T* allocate(size_t count) {
    T* items;
    check(cudaMalloc(&items, count * sizeof(T)));
    return items;
}

template <typename T>
void copy(T* to, const T* from, size_t count) {
    check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
}

std::vector<uint64_t> read_keys(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    require(file.good(), "the keys cannot be opened");
    std::vector<uint64_t> keys(std::filesystem::file_size(path) / sizeof(uint64_t));
    file.read(reinterpret_cast<char*>(keys.data()), keys.size() * sizeof(uint64_t));
    require(file.good(), "the keys cannot be read");
    return keys;
}

// By the host's clock, as graphmill's are, and after one run to warm up.
double median_milliseconds(const std::vector<uint64_t>& keys) {
    const int count = keys.size();
    std::vector<uint32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    cub::DoubleBuffer<uint64_t> sorted(allocate<uint64_t>(count), allocate<uint64_t>(count));
    cub::DoubleBuffer<uint32_t> values(allocate<uint32_t>(count), allocate<uint32_t>(count));
    size_t bytes = 0;
    auto sort = [&](char* scratch) {
        check(cub::DeviceRadixSort::SortPairs(scratch, bytes, sorted, values, count, 0, KEY_BITS));
    };
    sort(nullptr);
    char* scratch = allocate<char>(bytes);

    std::vector<double> times;
    for (int run = 0; run <= REPEATS; ++run) {
        copy(sorted.Current(), keys.data(), count);
        copy(values.Current(), order.data(), count);
        check(cudaDeviceSynchronize());
        const auto start = std::chrono::steady_clock::now();
        sort(scratch);
        check(cudaDeviceSynchronize());
        const std::chrono::duration<double, std::milli> taken =
            std::chrono::steady_clock::now() - start;
        if (run > 0) times.push_back(taken.count());
    }

    copy(order.data(), values.Current(), count);
    const auto by_key = [&](uint32_t a, uint32_t b) { return keys[a] < keys[b]; };
    require(std::is_sorted(order.begin(), order.end(), by_key), "the keys are not sorted");
    std::sort(times.begin(), times.end());
    return times[REPEATS / 2];
}

int main(int argc, char** argv) {
    require(argc == 2, "usage: cub_sort FOLDER");
    for (const std::string workload : {"uniform", "skewed"}) {
        const auto keys = read_keys(std::filesystem::path(argv[1]) / (workload + ".u64"));
        std::printf("CUB\tsort\t%s\t%.3f\n", workload.c_str(), median_milliseconds(keys));
    }
}
