// Allocations and output that pass through the C++ runtime.
#include <fstream>
#include <vector>

static int *volatile kept;

int main()
{
    kept = new int[1000];             // by new
    std::vector<char> bytes(7777, 1); // by a container
    std::ofstream("stream").write(bytes.data(), 7777);
}
