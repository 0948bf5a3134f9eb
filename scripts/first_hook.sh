# Sourced by the launcher for a hook that comes before the environment is ready, or just after.
# It never waits for the set-up, and always exits with 0.

payload=$(cat)
answer=
if is_ready run; then
    answer=$(printf '%s' "$payload" | "$venv/$bin/python" -P -m dreamcheck "$@" || true)
fi

# The set-up leaves one line for the user. After a failure each session tries again, and so says it again.
news=
case $payload in *'"SessionStart"'* | *'"UserPromptSubmit"'*)
    case $answer in *'"systemMessage"'*) ;; *)
        if mv "$venv.news" "$venv.told" 2>/dev/null; then
            news=$(tr -d '\000-\037' <"$venv.told" | sed 's/[\\"]/\\&/g')
        fi
        ;;
    esac
    ;;
esac

case $payload in *'"SessionStart"'*)
    if is_ready run; then
        :
    elif mkdir -p "$(dirname "$venv")" 2>/dev/null && [ -w "$(dirname "$venv")" ]; then
        # The client ends a hook's process group. A Mac has no setsid, but job control also makes a new group.
        detach=$(command -v setsid || echo nohup)
        (
            [ "$detach" != nohup ] || set -m
            DREAMCHECK_UNATTENDED=1 "$detach" "$root/bin/dreamcheck" --version &
        ) </dev/null >/dev/null 2>&1
    else
        news="cannot write its environment; set DREAMCHECK_VENV to a folder that you can write"
    fi
    ;;
esac

case ${news:+news}:$answer in
    :) ;;
    :*) printf '%s\n' "$answer" ;;
    news:'{'*) printf '{"systemMessage": "dreamcheck: %s", %s\n' "$news" "${answer#?}" ;;
    *) printf '{"systemMessage": "dreamcheck: %s"}\n' "$news" ;;
esac
exit 0
