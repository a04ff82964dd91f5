import random

from regate.admission import GroupVersionKind, Inventory
from regate.admission.inventory.changes import Changed, Listed, apply_changes
from tests.support.cluster import manifest

KINDS = [GroupVersionKind("", "v1", kind) for kind in ("A", "B")]


def test_a_batch_gives_what_its_changes_give_one_by_one():
    chance, inventory, model = random.Random(1), Inventory(), {}

    def an_object(kind):
        name, namespace = chance.choice("xy"), chance.choice(["", "n", "m"])
        obj = manifest("v1", kind.kind, name, namespace=namespace, value=chance.random())
        return (kind, namespace, name), obj

    for _ in range(200):
        before, batch = Inventory.of(model.values()), []
        for kind in chance.choices(KINDS, k=chance.randrange(12)):
            key, obj = an_object(kind)
            if chance.random() < 0.1:
                batch.append(Listed(kind, (obj,)))
                model = {k: v for k, v in model.items() if k[0] != kind} | {key: obj}
            elif chance.random() < 0.5:
                batch.append(Changed(obj, deleted=True))
                model.pop(key, None)
            else:
                batch.append(Changed(obj))
                model[key] = obj
        earlier, inventory = inventory, apply_changes(inventory, batch)
        assert inventory.document == Inventory.of(model.values()).document
        assert earlier.document == before.document
