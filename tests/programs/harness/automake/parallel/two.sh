(../probe fork c)
