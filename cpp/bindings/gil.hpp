// Giving up the GIL, and taking it back.
//
// While the interpreter exits, Python before 3.14 ends any other thread that asks for the GIL, by
// unwinding its stack. That would abort the process, so such a thread sleeps instead, as it does
// from 3.14 on.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

namespace sigmafit {

/// For a handler of `...`. The end of a thread is not a C++ exception, so it has no pointer.
inline void sleep_if_thread_is_ending() {
  while (!std::current_exception()) pause();
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      sleep_if_thread_is_ending();
    }
  }

 private:
  PyThreadState* state_;
};

/// Runs Python code from any thread, whether or not that holds the GIL.
template <class Call>
void with_gil(Call call) {
  PyGILState_STATE state{};
  try {
    state = PyGILState_Ensure();
    call();
  } catch (...) {
    sleep_if_thread_is_ending();
    PyGILState_Release(state);
    throw;
  }
  PyGILState_Release(state);
}

}  // namespace sigmafit
