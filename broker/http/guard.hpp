#pragma once

#include "broker/http/message.hpp"
#include "config/settings.hpp"

namespace beambroker::http {

/// In lower case: those of the settings, the machine's and "localhost".
std::vector<std::string> own_host_names(const HttpSettings& settings);

/// Throws a Refusal if another site's page made the request, or could read its reply.
void check_site(const Request& request, const std::vector<std::string>& host_names);

}  // namespace beambroker::http
