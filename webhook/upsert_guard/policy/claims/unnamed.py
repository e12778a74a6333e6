"""Which tool is behind an update that names no field manager, as Argo CD's `auth reconcile` and `replace` do.

The API server still records such a write in managedFields, under the name of the program that sent it.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.objects import Meta, Write
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools.tool import Tool, ToolMarker

# A person's edit and a restore may both set any marker.
_NEVER_A_TOOL = (*marks.CONSOLES, *marks.BACKUP_MANAGERS)


def find_sender(policy: Policy, write: Write, old: Meta) -> tuple[Tool, str] | None:
    """The tool whose marker the write brings, and the program's name in managedFields."""
    for tool in policy.tools.marked:
        marker, instance = tool.marker_on(write.ref, write.new)
        if not marker or not tool.by_marker:
            continue
        if marker.read(old) == instance:
            if write.ref.group not in tool.own_groups and (program := _arriving_program(tool, marker, old, write.new)):
                return tool, program
            continue
        changed = [key for key in (*marker.keys, marker.scope) if key and old.get(key) != write.new.get(key)]
        setters = (each.manager for each in write.new.entries if any(map(each.lists, changed)))
        program = next(setters, "")
        # Charts and people set a shared label too, so only the tool's own name or its user shows that it is the tool.
        is_telling = not marker.shared or tool.is_own_name(program) or tool in policy.bindings.tools_of(write.user)
        if is_telling and _speaks_for(tool, marker, program, write, old):
            return tool, program
    return None


def _arriving_program(tool: Tool, marker: ToolMarker, old: Meta, new: Meta) -> str:
    """The marker may have been there already: charts set Argo CD's tracking label too."""
    before, after = ({each.manager for each in meta.entries if each.lists(marker.keys[0])} for meta in (old, new))
    if before != after:
        return ""  # An unchanged value changes hands only when managedFields is rewritten, as in a restore.
    own = (each.manager for each in new.entries if matches(tool.other_names, each.manager))
    return next((program for program in own if not old.entries_of(program)), "")


def _speaks_for(tool: Tool, marker: ToolMarker, program: str, write: Write, old: Meta) -> bool:
    if matches((*tool.managers, *tool.other_names), program):
        return True
    is_new_here = all(each.is_apply for each in old.entries_of(program))
    if matches(tool.libraries, program):
        return is_new_here or marker.names(write.ref, write.new)
    # Operators copy their parent's labels and annotations, but a copy never names the object that it is on.
    return is_new_here and program not in _NEVER_A_TOOL and marker.names(write.ref, write.new)
