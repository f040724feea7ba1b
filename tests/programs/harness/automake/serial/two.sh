../probe f
