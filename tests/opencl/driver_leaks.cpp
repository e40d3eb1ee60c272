// PoCL and its compiler keep memory until the process ends, which LeakSanitizer would report.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): its name for this.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang\n";
}
