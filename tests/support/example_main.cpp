#include "app/cli/program.hpp"
#include "app/techniques.hpp"
#include "tests/example_technique/technique.hpp"
#include "tests/support/traps.hpp"

/// The program with the example technique, for e2e/test_techniques.py, and with the traps.
int main(int count, char** words) {
    std::vector<beambroker::TechniquePtr> techniques = beambroker::standard_techniques();
    techniques.push_back(beambroker::bright_technique());
    techniques.push_back(std::make_shared<beambroker::test::Traps>());
    return beambroker::cli::run_program(count, words, std::move(techniques), beambroker::standard_tools());
}
