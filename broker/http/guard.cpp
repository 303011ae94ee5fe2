#include "broker/http/guard.hpp"

#include <algorithm>
#include <array>

#include <arpa/inet.h>

#include "core/host.hpp"
#include "core/text.hpp"

namespace beambroker::http {
namespace {

/// Nobody can point an address at another machine, as they can a name.
bool is_own_host(const std::string& host_and_port, const std::vector<std::string>& names) {
    std::array<uint8_t, sizeof(in6_addr)> address{};
    if (host_and_port.starts_with('[')) {
        return inet_pton(AF_INET6, host_and_port.substr(1, host_and_port.find(']') - 1).c_str(), address.data()) == 1;
    }
    const std::string host = host_and_port.substr(0, host_and_port.find(':'));
    return inet_pton(AF_INET, host.c_str(), address.data()) == 1 || std::ranges::count(names, host) > 0;
}

}  // namespace

std::vector<std::string> own_host_names(const HttpSettings& settings) {
    const std::string machine = host_name();
    std::vector<std::string> names = settings.host_names;
    names.insert(names.end(), {"localhost", machine, machine.substr(0, machine.find('.'))});
    if (settings.listen) names.push_back(settings.listen->host);
    std::ranges::transform(names, names.begin(), lower_case);
    return names;
}

void check_site(const Request& request, const std::vector<std::string>& host_names) {
    const std::optional<std::string> given = request.header("host");
    const std::string host = lower_case(given.value_or(""));
    if (given && !is_own_host(host, host_names)) {
        throw Refusal{403,
                      fmt::format("the daemon is not known as \"{}\"; add that name to http.host_names, or use its "
                                  "IP address",
                                  printable(host.substr(0, host.rfind(':'))))};
    }
    const std::string origin = lower_case(request.header("origin").value_or("http://" + host));
    const std::string site = request.header("sec-fetch-site").value_or("none");
    const bool is_link = request.method == "GET" && request.header("sec-fetch-dest") == "document";
    if ((origin != "http://" + host && origin != "https://" + host) ||
        (site != "none" && site != "same-origin" && !is_link)) {
        throw Refusal{403, "requests from another site's page are refused; a proxy must pass on the Host header"};
    }
}

}  // namespace beambroker::http
