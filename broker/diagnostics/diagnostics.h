#pragma once

namespace millrace::diagnostics {

class Diagnostics {};

}  // namespace millrace::diagnostics
