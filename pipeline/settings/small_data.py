"""A preset's settings for small data give way to those that the user names."""

from lesionforge.pipeline.settings.layers import Table, value_at


def giving_way(base: Table, layer: Table) -> Table:
    tables = base.get("small_data")
    if not isinstance(tables, dict):
        return base  # validation will say what is wrong
    return base | {"small_data": {name: _without(own, layer) for name, own in tables.items()}}


def _without(changes: Table, layer: Table) -> Table:
    shared = value_at(layer, ("train", "recipe"))
    backbones = value_at(changes, ("train", "per_backbone"))
    changes = _unnamed(changes, layer)
    if isinstance(backbones, dict):  # what is set for all backbones is set for each
        return _unnamed(changes, {"train": {"per_backbone": dict.fromkeys(backbones, shared)}})
    return changes


def _unnamed(table: Table, named: object) -> Table:
    if not isinstance(table, dict) or not isinstance(named, dict):
        return table
    kept = {
        key: _unnamed(value, named.get(key))
        for key, value in table.items()
        if isinstance(value, dict) or key not in named
    }
    return {key: value for key, value in kept.items() if value != {}}  # that would empty a table
