# Sourced by the launcher for a hook that comes before the environment is ready, or just after.
# It never waits for the set-up, and always exits with 0.

payload=$(cat)
case $payload in
    *'"SessionStart"'* | *'"UserPromptSubmit"'*) ;;
    *) is_ready run || exit 0 ;;
esac

if ! is_ready run; then
    case $payload in *'"SessionStart"'*)
        if [ -w "$(dirname "$venv")" ]; then
            detach=$(command -v setsid || echo nohup)
            DREAMCHECK_UNATTENDED=1 "$detach" "$root/bin/dreamcheck" --version </dev/null >/dev/null 2>&1 &
        else
            echo '{"systemMessage": "dreamcheck: cannot write its environment; set DREAMCHECK_VENV to a folder that you can write"}'
        fi
        ;;
    esac
fi

# The set-up leaves one line for the user, who sees it once however often it fails in the same way.
case $payload in *'"SessionStart"'* | *'"UserPromptSubmit"'*)
    if mv "$venv.news" "$venv.told" 2>/dev/null; then
        news=$(tr -d '\000-\037' <"$venv.told" | sed 's/[\\"]/\\&/g')
        answer=
        if is_ready run; then
            answer=$(printf '%s' "$payload" | "$venv/$bin/python" -P -m dreamcheck "$@" || true)
        fi
        case $answer in
            *'"systemMessage"'*) mv "$venv.told" "$venv.news" && printf '%s\n' "$answer" ;;
            '{'*) printf '{"systemMessage": "dreamcheck: %s", %s\n' "$news" "${answer#?}" ;;
            *) printf '{"systemMessage": "dreamcheck: %s"}\n' "$news" ;;
        esac
        exit 0
    fi
    ;;
esac
if is_ready run; then
    printf '%s' "$payload" | "$venv/$bin/python" -P -m dreamcheck "$@" || true
fi
exit 0
