package across

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errForeignCursor = status.Error(codes.InvalidArgument,
	"the cursor is not one that this mesh gave this tenant since it was made or restored; send it unchanged, or none to start now")

// Cursors turns places in EVENTS into one tenant's cursors, and back. A cursor is one enciphered block,
// because a place counts the events of all tenants.
type Cursors struct {
	block cipher.Block
	mark  []byte
}

// NewCursors takes an AES key, and the id of the journal that decides the places.
func NewCursors(key []byte, journal, tenant string) (Cursors, error) {
	block, err := aes.NewCipher(key)
	mark := sha256.Sum256([]byte(journal + " " + tenant))
	return Cursors{block, mark[:aes.BlockSize/2]}, err
}

func (c Cursors) of(place uint64) string {
	data := binary.BigEndian.AppendUint64(bytes.Clone(c.mark), place)
	c.block.Encrypt(data, data)
	return hex.EncodeToString(data)
}

func (c Cursors) place(cursor string) (uint64, error) {
	data, err := hex.DecodeString(cursor)
	if err != nil || len(data) != aes.BlockSize {
		return 0, errForeignCursor
	}
	c.block.Decrypt(data, data)
	place, ours := bytes.CutPrefix(data, c.mark)
	if !ours {
		return 0, errForeignCursor
	}
	return binary.BigEndian.Uint64(place), nil
}
