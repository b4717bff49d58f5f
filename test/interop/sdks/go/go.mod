module rollcall.test/signer

go 1.27.0

require github.com/a2aproject/a2a-go/v2 v2.8.0

require github.com/google/uuid v1.6.0 // indirect
