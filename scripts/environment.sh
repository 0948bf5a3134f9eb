# Sourced by the launcher and the scripts, with $root set to the checkout.
# `ensure_environment run|dev` leaves a ready environment in $venv. It prints to standard error only.

# A plugin's folder changes with each version, so its environment goes in the data folder that the client keeps for it.
case $root in
    */plugins/cache/*/dreamcheck/*)
        marketplace=${root%/dreamcheck/*}
        venv=${DREAMCHECK_VENV:-${root%/cache/*}/data/dreamcheck-${marketplace##*/}/venv}
        ;;
    *) venv=${DREAMCHECK_VENV:-$root/.venv} ;;
esac
case ${OS-} in Windows_NT) bin=Scripts ;; *) bin=bin ;; esac

# Ready means installed from this checkout since its dependencies last changed.
is_ready() {
    [ "${DREAMCHECK_SEMANTIC-}" != 1 ] || [ -f "$venv/has-semantic" ] || return 1
    [ -x "$venv/$bin/python" ] && [ -f "$venv/ready-$1" ] && read -r source <"$venv/ready-$1" || return 1
    # A session that began before an update runs the newer version. The client marks the folder that it replaced.
    [ -f "$root/.orphaned_at" ] && [ -d "$source" ] && return
    [ "$source" -ef "$root" ] &&
        ! [ "$root/pyproject.toml" -nt "$venv/ready-$1" ] && ! [ "$root/constraints.txt" -nt "$venv/ready-$1" ]
}

ensure_environment() {
    is_ready "$1" && return
    . "$root/scripts/set_up.sh"
    set_up "$1"
}
