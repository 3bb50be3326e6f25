module copy

go 1.21
