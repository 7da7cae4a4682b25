module github.com/runmesh/runmesh/bench

go 1.26.0
