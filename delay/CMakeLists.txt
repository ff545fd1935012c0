millrace_library(delay millrace_broker ${CCTZ_LIBRARY})
