from collections.abc import Mapping
from typing import Any, TypeVar

from django.db import IntegrityError, transaction

from webapp.datasets.imports.report import check_name
from webapp.datasets.models import Dataset, System
from webapp.errors import UserError

Named = TypeVar("Named", Dataset, System)


def edit(target: Named, changes: Mapping[str, Any]) -> Named:
    """Change a name or a description. Only these fields are written, since an import may be changing the others."""
    what = str(target._meta.model_name)
    changes = {**changes, "name": check_name(changes.get("name", target.name), what)}
    try:
        with transaction.atomic():
            type(target).objects.filter(pk=target.pk).update(**changes)
    except IntegrityError:
        raise UserError(f"There is already a {what} named {changes['name']}.") from None
    target.refresh_from_db()
    return target
