"""The bundled worlds. Importing this package registers them with Gymnasium."""

import gymnasium

ENTRY_POINTS = {
    "alisp/Taxi-v0": "taxi:Taxi",
    "alisp/TaxiExtended-v0": "taxi:ExtendedTaxi",
    "alisp/Hanoi-v0": "hanoi:Hanoi",
    "alisp/HanoiSix-v0": "hanoi:SixActionHanoi",
    "alisp/Rooms-v0": "rooms:Rooms",
    "alisp/Office-v0": "errands:Office",
    "alisp/Craft-v0": "errands:Craft",
    "alisp/DoorKey-v0": "doorkey:DoorKey",
    "alisp/Inventory-v0": "inventory:Inventory",
}

for _id, _entry_point in ENTRY_POINTS.items():
    gymnasium.register(_id, f"{__name__}.{_entry_point}")
gymnasium.register("alisp/Gathering-v0", f"{__name__}.gathering:Gathering", max_episode_steps=200)
gymnasium.register("alisp/ContinuousTaxi-v0", f"{__name__}.continuous_taxi:ContinuousTaxi", max_episode_steps=200)
