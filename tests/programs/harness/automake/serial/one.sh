exec ../probe
