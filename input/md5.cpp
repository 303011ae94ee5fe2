#include "input/md5.hpp"

#include <array>

#include <fmt/format.h>
// The newer interface refuses MD5 on systems that are set up to allow only strong digests.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/md5.h>

namespace beambroker {
namespace {

std::array<uint8_t, MD5_DIGEST_LENGTH> md5_of(ByteSpan bytes) {
    std::array<uint8_t, MD5_DIGEST_LENGTH> digest{};
    MD5(bytes.data(), bytes.size(), digest.data());
    return digest;
}

}  // namespace

std::string md5_in_hexadecimal(ByteSpan bytes) {
    return fmt::format("{:02x}", fmt::join(md5_of(bytes), ""));
}

std::string md5_in_base64(ByteSpan bytes) {
    std::array<uint8_t, size_t{2} * MD5_DIGEST_LENGTH> letters{};
    const int count = EVP_EncodeBlock(letters.data(), md5_of(bytes).data(), MD5_DIGEST_LENGTH);
    return {letters.begin(), letters.begin() + count};
}

}  // namespace beambroker
