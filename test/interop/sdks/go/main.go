// Signs or verifies cards with the A2A Go SDK.
//
// Usage: go-sdk sign|verify PEM KID CARD...
// Prints a JSON array: each card as the SDK serves it once signed, or whether each verifies.
package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
)

func main() {
	action := map[string]func([]byte, crypto.Signer, string) any{"sign": sign, "verify": verify}[os.Args[1]]
	block, _ := pem.Decode([]byte(os.Args[2]))
	key := must(x509.ParsePKCS8PrivateKey(block.Bytes)).(crypto.Signer)

	var results []any
	for _, card := range os.Args[4:] {
		results = append(results, action([]byte(card), key, os.Args[3]))
	}
	fmt.Println(string(must(json.Marshal(results))))
}

func sign(text []byte, key crypto.Signer, kid string) any {
	card := parse[a2a.AgentCard](text)
	signer := must(a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: key, KeyID: kid}))
	signature := must(signer.Sign(context.Background(), must(json.Marshal(card))))
	card.Signatures = append(card.Signatures, *signature)
	return card
}

func verify(text []byte, key crypto.Signer, _ string) any {
	resolve := func(context.Context, string) (crypto.PublicKey, error) { return key.Public(), nil }
	verifier := a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: a2acrypto.KeyResolverFunc(resolve)})
	card := parse[struct{ Signatures []*a2a.AgentCardSignature }](text)
	return slices.ContainsFunc(card.Signatures, func(signature *a2a.AgentCardSignature) bool {
		return verifier.Verify(context.Background(), text, signature) == nil
	})
}

func parse[T any](text []byte) *T {
	value := new(T)
	return must(value, json.Unmarshal(text, value))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
