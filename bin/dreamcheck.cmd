@echo off
rem Runs the launcher beside this file with the shell of Git for Windows. Windows picks this file for `bin/dreamcheck`.
setlocal
for %%G in (git.exe) do set "git=%%~dp$PATH:G"
set "shell=%ProgramFiles%\Git\bin\bash.exe"
if defined git if exist "%git%..\..\bin\bash.exe" set "shell=%git%..\..\bin\bash.exe"
if defined git if exist "%git%..\bin\bash.exe" set "shell=%git%..\bin\bash.exe"
if defined CLAUDE_CODE_GIT_BASH_PATH set "shell=%CLAUDE_CODE_GIT_BASH_PATH%"
if not exist "%shell%" (
    echo dreamcheck: the plugin needs Git for Windows; run `winget install Git.Git` 1>&2
    exit /b 2
)
set "folder=%~dp0"
"%shell%" "%folder:\=/%dreamcheck" %*
