name: workaudit
