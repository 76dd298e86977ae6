// A program, and with DECOY a library that stands in for one of NVIDIA's.

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#ifdef DECOY

__declspec(dllexport) int cublasGetProperty(int which, int* value) { return *value = -1, 0; }

#else

int cublasGetProperty(int which, int* value);

static BOOL WINAPI interrupted(DWORD event) {
  // Long enough for a launcher that the event ends to be gone.
  Sleep(500);
  ExitProcess(77);
}

int wmain(int count, wchar_t** words) {
  const wchar_t* task = count > 1 ? words[1] : L"linger";
  int major = 0;
  if (!wcscmp(task, L"cublas")) {
    cublasGetProperty(0, &major);
    printf("%d", major);
  } else if (!wcscmp(task, L"exit")) {
    return wcstoul(words[2], NULL, 0);
  } else if (!wcscmp(task, L"interrupt")) {
    SetConsoleCtrlHandler(NULL, FALSE);
    SetConsoleCtrlHandler(interrupted, TRUE);
    GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
    Sleep(20000);
  } else if (!wcscmp(task, L"linger")) {
    wchar_t program[MAX_PATH], line[] = L"probe hold";
    STARTUPINFOW start = {sizeof start};
    PROCESS_INFORMATION child;
    GetModuleFileNameW(NULL, program, MAX_PATH);
    CreateProcessW(program, line, NULL, NULL, FALSE, 0, NULL, NULL, &start, &child);
    Sleep(120000);
  } else if (!wcscmp(task, L"hold")) {
    // Nobody can delete the file until this process has ended.
    fopen("held", "w");
    Sleep(120000);
  } else {
    printf("%ls", wcsstr(GetCommandLineW(), task));
  }
  return 0;
}

#endif
