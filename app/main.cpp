#include "app/techniques.hpp"

int main(int count, char** words) {
    return beambroker::cli::run_program(count, words, beambroker::standard_techniques(), beambroker::standard_tools());
}
